import pytest
from docker.errors import DockerException
from testcontainers.core.config import testcontainers_config
from testcontainers.core.docker_client import DockerClient


@pytest.fixture(scope="session")
def docker():
    testcontainers_config.ryuk_disabled = True  # it would be pulled from a registry
    try:
        client = DockerClient().client
        client.ping()
    except (DockerException, OSError) as error:
        pytest.skip(f"there is no Docker engine: {error}")
    yield client
    client.close()
