"""Fails if a result that does not depend on effort differs from the committed edition's."""

import json
import sys
from pathlib import Path

from hem.book.results import changed_results, exact_results

committed, fresh = (json.loads(Path(path).read_text(encoding="utf-8")) for path in sys.argv[1:])
if committed["notebooks"] != fresh["notebooks"]:
    print("warning: book/chapters is older than the notebooks. Run `make reproduce`.")
if changes := changed_results(committed, fresh):
    sys.exit("\n".join(["These results differ from the committed edition:", *changes]))
shared = exact_results(committed).keys() & exact_results(fresh).keys()
print(f"{len(shared):,} results agree with the committed edition.")
sys.exit(not shared)
