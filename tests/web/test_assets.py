import pytest

from graphmind.web.viewer import assets


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ('import one from "./other.js";', "import one from"),
        ('import * as all from "./other.js";', "as all"),
        ('import "./other.js";', "cannot be joined"),
        ('import { one } from "a-package";', "a-package"),
        ('const late = await import("./other.js");', "await import"),
        ("const here = import.meta.url;", "import.meta"),
        ("export default 1;", "export default"),
        ("export let changing = 1;", "export let"),
        ("const two = 2;\nexport { two };", "export { two }"),
        ("export const { a, b } = {};", "export const {"),
        ('import { two } from "./other.js";', "`two`, which other.js does not export"),
        ('import { one } from "./main.js";', "import each other"),
    ],
)
def test_a_module_that_cannot_be_joined_is_refused(tmp_path, source, says):
    (tmp_path / "other.js").write_text("export const one = 1;\n")
    (tmp_path / "main.js").write_text(source)
    with pytest.raises(assets.JoinError) as refusal:
        assets.script(tmp_path / "main.js")
    assert says in str(refusal.value)
