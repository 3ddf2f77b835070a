__all__ = ["API_VERSION"]

API_VERSION: int
