//! `Abomonation` for structs of plain data. Nothing in this crate encodes or decodes with it.
//!
//! Abomonation copies a value's bytes, and then what it owns. That reads uninitialized memory if a struct has
//! padding, and misaligns what follows a string or an odd number of small integers. Its derive macro guards against
//! neither, so this one refuses to compile for the first and pads for the second.

pub(crate) const ALIGNMENT: usize = 8;

/// The zeros that bring so many bytes to a multiple of the alignment.
pub(crate) fn filler(extent: usize) -> &'static [u8] {
    &[0; ALIGNMENT][..extent.next_multiple_of(ALIGNMENT) - extent]
}

/// Takes every field with its type. A `Vec`'s elements must have no padding, and need no more than the alignment.
macro_rules! abomonate {
    ($name:ident { $($field:tt: $kind:ty),* }) => {
        const _: () = {
            use abomonation::Abomonation;

            use crate::synopses::plain_data::{ALIGNMENT, filler};

            // These are the fields' types, and they fill the struct: so none is left out, and there is no padding.
            const _: fn(&$name) = |value| { $(let _: &$kind = &value.$field;)* };
            assert!(size_of::<$name>() == 0 $(+ size_of::<$kind>())*);
            assert!(size_of::<$name>().is_multiple_of(ALIGNMENT) && align_of::<$name>() <= ALIGNMENT);

            /// Decode only what this build encoded, from a buffer aligned to 8 bytes: never from a socket or a file.
            impl Abomonation for $name {
                unsafe fn entomb<W: std::io::Write>(&self, write: &mut W) -> std::io::Result<()> {
                    $(
                        // SAFETY: what the field owns has no padding, so every byte that this reads is initialized.
                        unsafe { self.$field.entomb(write)? };
                        write.write_all(filler(self.$field.extent()))?;
                    )*
                    Ok(())
                }

                unsafe fn exhume<'b>(&mut self, mut bytes: &'b mut [u8]) -> Option<&'b mut [u8]> {
                    $(
                        // SAFETY: the caller vouches that `entomb` wrote these bytes and that they start aligned.
                        // The fields come in the same order, and the filler keeps each one's start aligned.
                        bytes = unsafe { self.$field.exhume(bytes)? };
                        bytes = bytes.get_mut(filler(self.$field.extent()).len()..)?;
                    )*
                    Some(bytes)
                }

                fn extent(&self) -> usize {
                    0 $(+ self.$field.extent().next_multiple_of(ALIGNMENT))*
                }
            }
        };
    };
}
pub(crate) use abomonate;
