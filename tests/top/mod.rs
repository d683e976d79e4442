//! `stib top`, the live overview.

mod picture;
mod screen;
mod svg;
