"""The methods paragraph of a training's report, written from what was run. It names no case, class or path."""
