"""Object stores, by URL, with the credentials that each cloud's own tools would find."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from estimator.errors import EstimatorError, SettingsError

if TYPE_CHECKING:
    from obstore import ObjectMeta

_TIMEOUTS = {"connect_timeout": "5s", "read_timeout": "15s", "timeout": "2h"}
_RETRIES, _RETRY_SECONDS = 3, 10
_SECRET_VARIABLE = re.compile(
    r"(AWS|AZURE|GOOGLE|PYICEBERG).*(KEY|KEY_ID|SECRET|TOKEN|CREDENTIAL|PASSWORD)$", re.IGNORECASE
)
_NO_BUCKET = "there is no such bucket. Check its name and the endpoint"
_REFUSED = "the store refuses the credentials. Check them, and that they allow this"
# The libraries have one class for most failures. A store's own answer may quote a key or a token.
_CAUSES = {
    r"NoSuchBucket|NO_SUCH_BUCKET|ContainerNotFound|bucket does not exist": _NO_BUCKET,
    r"[Rr]edirect|AuthorizationHeaderMalformed": "the bucket is in another region. Set AWS_REGION",
    r"40[13] (Forbidden|Unauthorized)|ACCESS_DENIED|(Invalid|Expired)Token|privileges": _REFUSED,
    r"token request": "no credentials were found, or they have expired. Log in, or set them",
    r"error sending request|timed out|NETWORK_CONNECTION|response body error": (
        "the store does not answer. Check its endpoint and the network"
    ),
}


class Entry(NamedTuple):
    url: str
    size: int
    written_ns: int
    tag: str  # changes with the content


class MissingError(EstimatorError):
    """The store answers, and has no such object."""


class RefusedError(EstimatorError):
    """The credentials are wrong, or do not reach this far."""


@contextmanager
def needing_the_extra(what: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise SettingsError(
            f'{what}. Install ctr-estimator with its extra: pip install ".[lake]".'
        ) from None


class Stores:
    """Credentials are looked up once, so keep one no longer than a piece of work."""

    def __init__(self) -> None:
        self._clients: dict[str, Any] = {}
        self._s3: dict[str, str] = {}

    def entries(self, folder: str, after: str | None = None) -> Iterator[Entry]:
        """Every object below a folder, or those whose URLs sort `after` one."""
        with self.explained("list", folder):
            client, key = self._open(folder)
            for page in client.list(key, offset=after and _split(after)[1], chunk_size=1000):
                yield from (_entry(_split(folder)[0], found) for found in page)

    def entry(self, url: str) -> Entry | None:
        with suppress(MissingError), self.explained("read", url):
            client, key = self._open(url)
            return _entry(_split(url)[0], client.head(key)) if key else None
        return None

    def read(self, url: str) -> bytes:
        with self.explained("read", url):
            client, key = self._open(url)
            return bytes(client.get(key).bytes())

    def download(self, url: str, target: Path) -> Path:
        with self.explained("read", url), target.open("wb") as copy:
            client, key = self._open(url)
            copy.writelines(client.get(key).stream())
        return target

    def write(self, url: str, content: Path | bytes) -> None:
        with self.explained("write", url):
            client, key = self._open(url)
            client.put(key, content)

    def delete(self, urls: Sequence[str]) -> None:
        for url in urls:
            with suppress(MissingError), self.explained("delete", url):
                client, key = self._open(url)
                client.delete(key)

    def read_forkable(self, url: str) -> bytes:
        """As `read`, for servers, which fork their workers: obstore would hang in a child."""
        from pyarrow import fs

        scheme, _, path = url.partition("://")
        with self.explained("read", url):
            if scheme.startswith("s3"):
                options = self.options(url)
                system = fs.S3FileSystem(
                    access_key=options.get("aws_access_key_id"),
                    secret_key=options.get("aws_secret_access_key"),
                    session_token=options.get("aws_session_token"),
                    anonymous="aws_skip_signature" in options,
                    region=options["aws_region"],
                    endpoint_override=options.get("aws_endpoint"),
                    connect_timeout=5,
                    request_timeout=15,
                )
            elif scheme == "gs":
                system = fs.GcsFileSystem(retry_time_limit=timedelta(seconds=_RETRY_SECONDS))
            else:
                account = re.search(r"@([^.]+)|$", _split(url)[0])
                path = re.sub(r"^([^/@]*)@[^/]*", r"\1", path)
                system = fs.AzureFileSystem(
                    (account and account[1]) or os.environ.get("AZURE_STORAGE_ACCOUNT_NAME", ""),
                    account_key=os.environ.get("AZURE_STORAGE_ACCOUNT_KEY"),
                    sas_token=os.environ.get("AZURE_STORAGE_SAS_TOKEN"),
                )
            with system.open_input_file(path) as file:
                return bytes(file.read())

    def options(self, url: str) -> dict[str, str]:
        """In the words of obstore and delta-rs, which find all but S3's profiles by themselves."""
        if url.startswith("s3") and not self._s3:
            with needing_the_extra(f"{url} is in an object store"):
                self._s3 = _s3_options()
        limits = {"max_retries": str(_RETRIES), "retry_timeout": f"{_RETRY_SECONDS}s"}
        return (self._s3 if url.startswith("s3") else {}) | _TIMEOUTS | limits

    @contextmanager
    def explained(self, verb: str, place: str) -> Iterator[None]:
        """Any library's failure, in words that hold no secret."""
        try:
            yield
        except EstimatorError:
            raise
        except Exception as error:
            words = str(error).partition("Debug source:")[0]
            cause = next((_CAUSES[sign] for sign in _CAUSES if re.search(sign, words)), None)
            if not cause and isinstance(error, FileNotFoundError):
                raise MissingError(
                    f"Cannot {verb} {place}: it is not there. Nothing was lost: if it was removed "
                    "a moment ago, run again."
                ) from None
            cause = cause or self._without_secrets(words) or type(error).__name__
            place = re.sub(r"(://[^/]*).*", r"\1", place) if cause == _NO_BUCKET else place
            kind = RefusedError if cause == _REFUSED else EstimatorError
            raise kind(f"Cannot {verb} {place}: {cause}. Nothing was lost.") from None

    def _without_secrets(self, words: str) -> str:
        words = re.sub(r"<\?xml.*?(?:<Code>(\w+)</Code>.*|$)", r"\1", words, flags=re.DOTALL)
        words = re.sub(r"(://)(?:\S*@)?([^\s?]*)\S*", r"\1\2", words)
        named = [*os.environ.items(), *self._s3.items()]
        for secret in (value for name, value in named if value and _SECRET_VARIABLE.match(name)):
            words = words.replace(secret, "***")
        return " ".join(re.sub(r"\x1b\[\d*m", "", words).split())[:400].rstrip(".")

    def _open(self, url: str) -> tuple[Any, str]:
        bucket, key = _split(url)
        if bucket not in self._clients:
            with needing_the_extra(f"{url} is in an object store"):
                from obstore.store import from_url

            options: Any = self.options(url)
            client: Any = _TIMEOUTS | ({"allow_http": True} if "allow_http" in options else {})
            retries: Any = {
                "max_retries": _RETRIES,
                "retry_timeout": timedelta(seconds=_RETRY_SECONDS),
            }
            config: Any = {name: options[name] for name in options if name.startswith("aws_")}
            self._clients[bucket] = from_url(
                bucket, config=config, client_options=client, retry_config=retries
            )
        return self._clients[bucket], key


def _split(url: str) -> tuple[str, str]:
    """The bucket's URL, and the key in it."""
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    return f"{scheme}://{bucket}", key.strip("/")


def _entry(bucket: str, found: ObjectMeta) -> Entry:
    written_ns = round(found["last_modified"].timestamp() * 1e3) * 10**6
    tag = (found["e_tag"] or "").strip('"')
    return Entry(f"{bucket}/{found['path']}", found["size"], written_ns, tag)


def _s3_options() -> dict[str, str]:
    from botocore.session import Session

    session = Session()
    names = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    endpoints = [*map(os.environ.get, names), session.get_scoped_config().get("endpoint_url")]
    endpoint = next(filter(None, endpoints), "").rstrip("/")
    if endpoint and not re.fullmatch(r"https?://[^\s@?]+", endpoint):
        raise SettingsError(
            'The S3 endpoint is not a plain URL. Write it like "https://host:9000".'
        )
    options = {
        "aws_endpoint": endpoint,
        "allow_http": "true" if endpoint.startswith("http://") else "",
        "aws_region": os.environ.get("AWS_REGION")
        or session.get_config_variable("region")
        or "us-east-1",
    }
    if credentials := session.get_credentials():
        key, secret, token, *_ = credentials.get_frozen_credentials()
        options |= {
            "aws_access_key_id": key,
            "aws_secret_access_key": secret,
            "aws_session_token": token,
        }
    else:  # a public bucket needs none
        options["aws_skip_signature"] = "true"
    return {name: value for name, value in options.items() if value}
