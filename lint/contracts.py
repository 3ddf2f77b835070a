"""A contract for import-linter, which `make lint` runs."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    """A module whose name starts with "_" is imported only from its own folder."""

    def check(self, graph, verbose):
        broken = []
        for module in graph.modules:
            folder, _, name = module.rpartition(".")
            if name.startswith("_") and folder not in ("", "bitkin"):
                importers = graph.find_modules_that_directly_import(module)
                outside = [n for n in importers if folder not in (n, n.rpartition(".")[0])]
                broken += [f"{importer} imports {module}" for importer in outside]
        return ContractCheck(kept=not broken, metadata={"broken": sorted(broken)})

    def render_broken_contract(self, check):
        for line in check.metadata["broken"]:
            output.print_error(line)
