//! NumPy's arrays for Rust, with a compiler behind them.
