//! The file format against accidents and forgers.

mod damage;
mod forge;
mod header;
mod signatures;
mod slots;
