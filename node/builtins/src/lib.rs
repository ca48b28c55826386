//! Trapline's trapping built-in functions.
