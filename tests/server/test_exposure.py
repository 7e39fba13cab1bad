import pytest

from towpath.api.exposure import Exposure
from towpath.errors import Invalid


@pytest.mark.parametrize(
    "url",
    [
        "a.example",
        "//a.example",
        "htps://a.example",
        "https://[::1",
        "https://a.example:port",
        "https://a.example:65536",
        "https://a.example/towpath",
        "https://a.example?a=b",
        "https://a.example#",
    ],
)
def test_a_url_that_no_link_can_start_with_is_refused(url):
    with pytest.raises(Invalid, match="--url is"):
        Exposure("127.0.0.1", 0, url)


@pytest.mark.parametrize("url", ["http://localhost:8642", "https://a.example/", "https://[::1]:8443"])
def test_links_start_with_the_url(url):
    assert Exposure("127.0.0.1", 0, url).public_url == url.rstrip("/")
