--- `jostle study`: one of the scripts in scripts/studies.
return require("jostle.cli.scripts").chooser("study", "studies")
