"""The providers' APIs, through pydantic-ai. Only this package imports the model libraries."""
