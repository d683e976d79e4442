//! The man pages, the API reference and the shell completions agree with the code.

mod api_page;
mod completions;
mod man_pages;
mod roff;
mod varlink;
