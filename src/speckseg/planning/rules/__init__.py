"""The rules, one module for each section of the plan. Every rule reads measured properties alone."""
