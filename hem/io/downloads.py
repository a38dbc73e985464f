"""Pinned files, from HEM_DATA_DIR or the network."""

import csv
import os
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

from hem.errors import InputError
from hem.io.cache import cache_file
from hem.io.resources import resource


@dataclass(frozen=True)
class Download:
    """A published file. Its hash may be "md5:…". Without one, the caller verifies the content."""

    folder: str
    name: str
    url: str
    sha256: str | None

    @property
    def cached_path(self) -> Path:
        return cache_file("downloads", self.folder, self.name)

    def fetch(self) -> Path:
        """Return the verified file, and download it if it is not on this machine."""
        warnings.filterwarnings("ignore", "IProgress not found")  # Importing pooch warns so.
        import pooch
        import requests

        offered = os.environ.get("HEM_DATA_DIR")
        if offered and (local := Path(offered, self.folder, self.name)).is_file():
            if not pooch.hashes.hash_matches(str(local), self.sha256 or None):
                raise InputError(
                    f"{local} is not the published file, whose hash is {self.sha256}. "
                    f"Replace it with {self.url}, or unset HEM_DATA_DIR."
                )
            return local
        try:
            return Path(
                pooch.retrieve(
                    self.url,
                    known_hash=self.sha256 or None,
                    fname=self.name,
                    path=self.cached_path.parent,
                    progressbar=sys.stderr.isatty(),
                )
            )
        except requests.HTTPError as error:
            cause = f"the server answered {error.response.status_code}"
        except requests.exceptions.ChunkedEncodingError:
            cause = "the connection was cut"
        except requests.RequestException:
            cause = "the server cannot be reached"
        except ValueError:
            cause = f"what arrived does not have the hash {self.sha256}"
        raise InputError(
            f"Cannot download {self.url}: {cause}. Try again, or set HEM_DATA_DIR to a folder "
            f"that holds {self.folder}/{self.name}"
            + (f" ({offered} does not)." if offered else ".")
        )


def pinned(folder: str) -> dict[str, Download]:
    """Return the files that data/downloads.csv lists for a folder, by their keys."""
    rows = csv.DictReader(resource("data/downloads.csv").read_text("utf-8").splitlines())
    return {row.pop("key"): Download(**row) for row in rows if row["folder"] == folder}
