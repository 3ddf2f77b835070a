/* The AVX2 scan's vector operations for 32 bits of 32 codes and two queries, on registers
 * alone: no load, comparison or selection. The scan cannot run faster than this. */
void run(long count) {
    for (long i = 0; i < count; i += 4)
        __asm__ volatile(".irp sum, 0, 1, 2, 3\n"
                         "vpshufb %%ymm14, %%ymm15, %%ymm\\sum\n"
                         ".rept 7\n"
                         "vpshufb %%ymm14, %%ymm15, %%ymm4\n"
                         "vpaddb %%ymm4, %%ymm\\sum, %%ymm\\sum\n"
                         ".endr\n"
                         "vpand %%ymm13, %%ymm\\sum, %%ymm4\n"
                         "vpaddb %%ymm4, %%ymm5, %%ymm5\n"
                         "vpsrlw $4, %%ymm\\sum, %%ymm4\n"
                         "vpand %%ymm13, %%ymm4, %%ymm4\n"
                         "vpaddb %%ymm4, %%ymm6, %%ymm6\n"
                         ".endr\n" ::
                             : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6");
    __asm__ volatile("vzeroupper");
}
