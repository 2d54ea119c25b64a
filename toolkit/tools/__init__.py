"""Tools: what a Cell can call, how it is declared to a model, and who may reach it."""
