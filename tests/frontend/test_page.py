from docs.generate_onnx_ops import PAGE, page


def test_the_table_of_supported_ops_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make reference`"
