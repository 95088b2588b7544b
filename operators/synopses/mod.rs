//! What a site remembers.

mod window;

pub use window::Window;
