"""Models that are fetched on first use, and kept."""

import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from heedful.errors import ModelError

_LIMITED = {
    402: "The account has used up its download allowance: set HF_TOKEN to one that has not",
    429: "That is its rate limit: try again in a few minutes, or set HF_TOKEN to an access token",
}


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heedful"
    return Path(os.environ.get("HEEDFUL_CACHE") or default)


def download(repository: str, files: Iterable[str], revision: str | None, advice: str) -> list[Path]:
    """With a progress bar. Once a pinned revision is cached, the network is not asked again."""
    from huggingface_hub import hf_hub_download

    try:
        return [Path(hf_hub_download(repository, file, revision=revision)) for file in files]
    except Exception as error:  # the hub client raises many unrelated types
        status = _status(error) or _status(error.__cause__)  # it reports most refusals as a missing file
        cause = f"status {status}" if status else type(error).__name__
        raise ModelError(
            f"cannot fetch {repository} from huggingface.co ({cause}). {_LIMITED.get(status, advice)}"
        ) from error


def _status(error: BaseException | None) -> int:
    return getattr(getattr(error, "response", None), "status_code", 0)


def built(name: str, build: Callable[[Path], None]) -> Path:
    """A folder in the cache, which `build` fills the first time."""
    target = cache_folder() / name
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Built aside and renamed, so that an interrupted or rival process never leaves half a model.
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            (folder := Path(scratch) / "model").mkdir()
            build(folder)
            folder.rename(target)
    except OSError as error:
        if not target.is_dir():
            raise ModelError(f"cannot write {target}: {error.strerror}. Set HEEDFUL_CACHE") from error
    return target


def save(file: Path, content: bytes) -> None:
    """Whole or not at all."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        (partial := file.with_suffix(f".{os.getpid()}")).write_bytes(content)
        partial.replace(file)
    except OSError as error:
        raise ModelError(f"cannot write {file}: {error.strerror}. Set HEEDFUL_CACHE") from error
