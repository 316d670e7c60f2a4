import pytest

from . import node_suite, operator_table

pytestmark = pytest.mark.host


def test_the_operator_table_is_current():
    assert operator_table.PAGE.read_text() == operator_table.page()


def test_the_count_of_node_tests_is_current():
    count = len(node_suite.listed())
    assert count >= 1300
    assert f"| vkcompute | {count:,} |" in operator_table.PAGE.with_name("onnx.md").read_text()
