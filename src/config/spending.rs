//! Limits on spending, as a person types them on the command line or in their settings.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct CostLimit;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct TokenLimit;
