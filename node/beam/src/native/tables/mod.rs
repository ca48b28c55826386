//! Data that processes share: tables, persistent terms and counters.
