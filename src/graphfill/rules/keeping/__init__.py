"""Make filled rows obey the rules. `steps.keep_rules` is the whole procedure."""
