import sys

import pytest


class Stack:
    def __init__(self):
        self.items = []

    def push(self, item):
        self.items.append(item)

    def pop(self):
        if not self.items:
            raise IndexError("pop from an empty stack")
        return self.items.pop()


@pytest.mark.parametrize("item", [1, "a", None])
def test_pop_returns_last_item(item):
    stack = Stack()
    stack.push(item)
    assert stack.pop() == item


def test_empty_stack():
    with pytest.raises(IndexError, match="empty"):
        Stack().pop()


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, "-q"]))
