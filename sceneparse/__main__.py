from sceneparse.cli import program

raise SystemExit(program())
