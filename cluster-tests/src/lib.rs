//! Tests over real Trapline daemons.
