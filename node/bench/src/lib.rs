//! Trapline's benchmark, run beside Erlang/OTP.
