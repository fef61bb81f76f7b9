import unittest

from greet import greet


class Greet(unittest.TestCase):
    def test_says_hello(self) -> None:
        self.assertEqual(greet("Ada"), "Hello, Ada!")
