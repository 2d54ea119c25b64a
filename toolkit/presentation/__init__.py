"""What people see of CodeMode, as lines of styled text. Pi and the command line only draw them."""
