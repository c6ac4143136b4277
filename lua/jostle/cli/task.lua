--- `jostle task`: one of the scripts in scripts/tasks.
return require("jostle.cli.scripts").chooser("task", "tasks")
