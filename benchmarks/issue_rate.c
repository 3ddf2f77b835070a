/* Each scan's vector operations on registers alone: no load, comparison or selection.
 * The scan cannot compare this many bits of pairs in less time. */

/* 28 operations for 64 bits of 64 codes and two queries. */
void run_avx512_short(long bits) {
    for (long i = 0; i < bits; i += 2 * 8192)
        __asm__ volatile(".irp sum, 0, 1\n"
                         ".irp adds, 4, 5\n"
                         "vpermb %%zmm14, %%zmm15, %%zmm\\sum\n"
                         ".rept \\adds\n"
                         "vpermb %%zmm14, %%zmm15, %%zmm4\n"
                         "vpaddb %%zmm4, %%zmm\\sum, %%zmm\\sum\n"
                         ".endr\n"
                         "vpandd %%zmm13, %%zmm\\sum, %%zmm4\n"
                         "vpaddb %%zmm4, %%zmm5, %%zmm5\n"
                         "vgf2p8affineqb $0, %%zmm13, %%zmm\\sum, %%zmm4\n"
                         "vpaddb %%zmm4, %%zmm6, %%zmm6\n"
                         ".endr\n"
                         ".endr\n" ::
                             : "xmm0", "xmm1", "xmm4", "xmm5", "xmm6");
    __asm__ volatile("vzeroupper");
}

/* 5 operations for 64 bits of 16 codes. */
void run_avx512_long(long bits) {
    for (long i = 0; i < bits; i += 4 * 1024)
        __asm__ volatile(".irp sum, 0, 1, 2, 3\n"
                         "vpxord %%zmm14, %%zmm15, %%zmm4\n"
                         "vpxord %%zmm13, %%zmm15, %%zmm5\n"
                         "vpternlogd $0x74, %%zmm13, %%zmm4, %%zmm5\n"
                         "vpopcntd %%zmm5, %%zmm5\n"
                         "vpaddd %%zmm5, %%zmm\\sum, %%zmm\\sum\n"
                         ".endr\n" ::
                             : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5");
    __asm__ volatile("vzeroupper");
}

/* 20 operations for 32 bits of 32 codes and two queries. */
void run_avx2(long bits) {
    for (long i = 0; i < bits; i += 4 * 2048)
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
