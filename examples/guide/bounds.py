"""A program that asks for the bounds of its own C stack. See docs/guide.md."""

import pystackx

top = pystackx.stack_top()
base = pystackx.stack_base()
print(f"top   {top:#x}")
print(f"base  {base:#x}")
print("the top is above the base:", top > base)
