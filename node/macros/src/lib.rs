//! Trapline's attributes and macros.
