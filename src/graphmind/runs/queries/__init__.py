"""The questions that tools, commands and the viewer ask about runs, one module each.

Answers are whole. Fitting them into an assistant's context is the job of `tools/budget.py`.
"""
