import pytest

from bitkin import FlatIndex, MultiIndex


@pytest.fixture(params=[FlatIndex, MultiIndex])
def index_class(request, tiny_tables):
    return request.param
