allfold_pytest(command)
