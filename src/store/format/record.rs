//! The link between a type of the model and its stored record, and the macros that declare one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::ids::{CardId, ColumnId, FollowUpId, ProjectId, Uid, WaitId, WorkerId};
use crate::model::time::Moment;

/// A type that is stored as a [`Self::Record`].
pub trait HasRecord: Sized {
    type Record: Serialize + DeserializeOwned;

    fn to_record(&self) -> Self::Record;
    fn from_record(record: Self::Record) -> Self;
}

/// Declares a struct's record. Each field is given as `"stored name" => field: RecordType`. Fields that
/// are not stored follow in `defaults`.
macro_rules! stored_struct {
    (
        $(#[$attribute:meta])* $record:ident for $model:ident {
            $($(#[$field_attribute:meta])* $name:literal => $field:ident: $type:ty,)*
        } $(defaults { $($unstored:ident),* })?
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub struct $record {
            $(#[serde(rename = $name)] $(#[$field_attribute])* $field: $type,)*
        }

        impl HasRecord for $model {
            type Record = $record;

            fn to_record(&self) -> $record {
                $record { $($field: self.$field.to_record(),)* }
            }

            fn from_record(record: $record) -> Self {
                Self {
                    $($field: HasRecord::from_record(record.$field),)*
                    $($($unstored: Default::default(),)*)?
                }
            }
        }
    };
}

/// Declares an enum's record. Each variant is given as `"stored name" => Variant`, followed by
/// `(name: RecordType)` or by fields as in a struct's record.
macro_rules! stored_enum {
    (
        $(#[$attribute:meta])* $record:ident for $model:ident {
            $($(#[$variant_attribute:meta])* $name:literal => $variant:ident
                $(($inner:ident: $inner_type:ty))?
                $({ $($field_name:literal => $field:ident: $type:ty),* })?,)*
        }
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub enum $record {
            $(#[serde(rename = $name)] $(#[$variant_attribute])* $variant
                $(($inner_type))?
                $({ $(#[serde(rename = $field_name)] $field: $type),* })?,)*
        }

        impl HasRecord for $model {
            type Record = $record;

            fn to_record(&self) -> $record {
                match self {
                    $(Self::$variant $(($inner))? $({ $($field),* })? => $record::$variant
                        $(($inner.to_record()))?
                        $({ $($field: $field.to_record()),* })?,)*
                }
            }

            fn from_record(record: $record) -> Self {
                match record {
                    $($record::$variant $(($inner))? $({ $($field),* })? => Self::$variant
                        $((HasRecord::from_record($inner)))?
                        $({ $($field: HasRecord::from_record($field)),* })?,)*
                }
            }
        }
    };
}

pub(super) use {stored_enum, stored_struct};

/// Makes each type its own record. This is for types whose JSON has no field names, or which come
/// from another crate.
macro_rules! stored_as_is {
    ($($type:ty),*) => {$(
        impl HasRecord for $type {
            type Record = Self;

            fn to_record(&self) -> Self {
                self.clone()
            }

            fn from_record(record: Self) -> Self {
                record
            }
        }
    )*};
}

stored_as_is!(
    bool, u8, i32, i64, u64, u32, usize, String, PathBuf, Value, Duration, Timestamp
);
stored_as_is!(
    Moment, CardId, ColumnId, FollowUpId, ProjectId, Uid, WaitId, WorkerId
);

/// Each of these collections is stored as a list.
macro_rules! stored_as_list {
    ($($collection:ident $(where $bound:ident)?),*) => {$(
        impl<T: HasRecord $(+ $bound)?> HasRecord for $collection<T> {
            type Record = Vec<T::Record>;

            fn to_record(&self) -> Self::Record {
                self.iter().map(T::to_record).collect()
            }

            fn from_record(record: Self::Record) -> Self {
                record.into_iter().map(T::from_record).collect()
            }
        }
    )*};
}

stored_as_list!(Vec, VecDeque, BTreeSet where Ord);

impl<T: HasRecord> HasRecord for Option<T> {
    type Record = Option<T::Record>;

    fn to_record(&self) -> Self::Record {
        self.as_ref().map(T::to_record)
    }

    fn from_record(record: Self::Record) -> Self {
        record.map(T::from_record)
    }
}

impl<A: HasRecord, B: HasRecord> HasRecord for (A, B) {
    type Record = (A::Record, B::Record);

    fn to_record(&self) -> Self::Record {
        (self.0.to_record(), self.1.to_record())
    }

    fn from_record((first, second): Self::Record) -> Self {
        (A::from_record(first), B::from_record(second))
    }
}

impl<K: Clone + Ord + Serialize + DeserializeOwned, T: HasRecord> HasRecord for BTreeMap<K, T> {
    type Record = BTreeMap<K, T::Record>;

    fn to_record(&self) -> Self::Record {
        self.iter()
            .map(|(key, value)| (key.clone(), value.to_record()))
            .collect()
    }

    fn from_record(record: Self::Record) -> Self {
        record
            .into_iter()
            .map(|(key, value)| (key, T::from_record(value)))
            .collect()
    }
}
