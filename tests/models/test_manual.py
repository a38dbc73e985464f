import re

from hem.io.resources import resource


def test_the_examples_of_the_manual_run():
    page, names = resource("docs/models.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)), names)
    assert names["model"].score(names["X"][600:], names["y"][600:]) > 0.7
    assert names["search"].best_score_ > 0.7
