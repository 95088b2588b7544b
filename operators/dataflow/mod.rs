//! Timely and differential operators.
