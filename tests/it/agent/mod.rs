//! The toolkit for language models.

mod arguments;
mod context;
mod costs;
mod marks;
mod names;
mod output;
mod paging;
mod reports;
mod safety;
mod writes;
