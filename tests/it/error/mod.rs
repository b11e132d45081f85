//! How failures are classified, and what an error may show.

mod kinds;
mod privacy;
mod service;
