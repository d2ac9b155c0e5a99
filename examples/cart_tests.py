"""What code_until_tests_pass.py runs against the model's cart.py."""

from cart import total


def test_an_empty_cart():
    assert total([]) == 0


def test_a_small_cart():
    assert total([20, 30]) == 50


def test_the_discount_begins_at_100():
    assert total([60, 40]) == 90


def test_a_large_cart():
    assert total([200]) == 180
