"""One module for each verb. They join the floors below and write the reports."""
