//! The manual: the pages of `docs/`. The tests compile and run their Rust.

/// Declares a module for each page. A page defines its links as paths of files, and Markdown uses the
/// first definition of a name, so these replace them with paths of modules.
macro_rules! pages {
    ($($name:ident),* $(,)?) => {
        pages!(@modules concat!($("[", stringify!($name), "]: crate::guide::", stringify!($name), "\n"),*), $($name)*);
    };
    (@modules $links:expr, $($name:ident)*) => {$(
        #[doc = $links]
        #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
        pub mod $name {}
    )*};
}

pages! {
    agents,
    approvals,
    architecture,
    authentication,
    comparison,
    hosts,
    performance,
    production,
    quota,
    reading,
    recipes,
    reliability,
    sending,
    service,
    streams,
    testing,
    watching,
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
