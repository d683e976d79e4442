//! The man pages, the docs and the shell completions agree with the code.

mod api_page;
mod completions;
mod man_pages;
mod pages;
mod roff;
mod varlink;
