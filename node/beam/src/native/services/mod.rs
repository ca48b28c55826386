//! What OTP's kernel does for programs: output, logs, applications and files.
