"""The health model: the problems that `status`, `doctor`, the report and the metrics all show."""
