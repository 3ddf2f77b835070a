"""LangChain's standard tests, which `make test-langchain` installs and runs."""

import pytest
from langchain_tests.integration_tests import VectorStoreIntegrationTests

from bitkin.integrations.langchain import BitkinVectorStore


class TestStandard(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, folder):
        yield (store := BitkinVectorStore(folder, self.get_embeddings()))
        store.close()
