//! DLPack, against structs written out from its specification.

tests! {
    imports_honour_strides_offset_and_the_read_only_flag [Dlpack],
    bad_imports_are_refused_and_deleted_once [Dlpack],
    exports_are_ordered_with_their_consumer [Dlpack],
}

#[cfg(not(feature = "dlpack"))]
use {
    needs_the_feature as bad_imports_are_refused_and_deleted_once,
    needs_the_feature as exports_are_ordered_with_their_consumer,
    needs_the_feature as imports_honour_strides_offset_and_the_read_only_flag,
};

#[cfg(not(feature = "dlpack"))]
fn needs_the_feature() -> crate::support::Outcome {
    Err("this test needs the dlpack feature".into())
}

#[cfg(feature = "dlpack")]
use enabled::*;

#[cfg(feature = "dlpack")]
mod enabled {
    use crate::support::*;
    use cuguard::dlpack::Tensor;
    use cuguard::*;
    use std::sync::atomic::{AtomicUsize, Ordering};

    static DELETED: AtomicUsize = AtomicUsize::new(0);

    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Managed {
        version: [u32; 2],
        manager: usize,
        deleter: unsafe extern "C" fn(*mut Managed),
        flags: u64,
        data: u64,
        device: [i32; 2],
        rank: i32,
        data_type: [u8; 4],
        shape: *const i64,
        strides: *const i64,
        byte_offset: u64,
    }

    unsafe extern "C" fn count_deletion(_: *mut Managed) {
        DELETED.fetch_add(1, Ordering::Relaxed);
    }

    /// The last two columns of a 2 x 3 array of `u32`.
    fn columns_of(data: &DeviceBuffer<u32>) -> Managed {
        let (shape, strides): (&[i64], &[i64]) = (&[2, 2], &[3, 1]);
        Managed {
            version: [1, 1],
            manager: 0,
            deleter: count_deletion,
            flags: 1,
            data: data.as_raw(),
            device: [2, 0],
            rank: 2,
            data_type: [1, 32, 1, 0],
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 4,
        }
    }

    pub fn imports_honour_strides_offset_and_the_read_only_flag() -> Outcome {
        let rig = Rig::primary()?;
        let [a, b] = rig.streams();
        let (data, mut copy) = (a.upload(&[0u32, 1, 2, 3, 4, 5])?, b.zeros(5)?);
        let mut managed = columns_of(&data);
        // SAFETY: the struct describes `data`, and both outlive the tensor's use.
        let mut tensor = unsafe { Tensor::<u32>::import(&a, (&raw mut managed).cast()) }?;
        assert_eq!(
            (tensor.shape(), tensor.strides(), tensor.is_contiguous()),
            (&[2, 2][..], &[3, 1][..], false)
        );
        invalid(tensor.as_mut_slice(), &["read-only"]);
        rig.hold_for(&b, 1_000_000)?;
        b.copy(tensor.as_slice(), &mut copy)?;
        drop(tensor);
        assert!(harness::wrapper().is_some() || DELETED.load(Ordering::Relaxed) == 0);
        assert_eq!((b.download(&copy)?, DELETED.load(Ordering::Relaxed)), (vec![1, 2, 3, 4, 5], 1));
        Ok(())
    }

    pub fn bad_imports_are_refused_and_deleted_once() -> Outcome {
        let stream = Context::primary(0)?.new_stream()?;
        let data = stream.zeros(6)?;
        let (good, negative, huge): (_, &[i64], &[i64]) =
            (columns_of(&data), &[-3, 1], &[i64::MAX, 1]);
        let cases = [
            (Managed { version: [2, 0], ..good }, "DLPack 2"),
            (Managed { data_type: [2, 32, 1, 0], ..good }, "float32 as uint32"),
            (Managed { data_type: [1, 32, 4, 0], ..good }, "uint32x4"),
            (Managed { device: [1, 0], ..good }, "not CUDA"),
            (Managed { device: [2, 7], ..good }, "device 7"),
            (Managed { rank: -1, ..good }, "-1 axes"),
            (Managed { shape: negative.as_ptr(), ..good }, "shape [-3, 1]"),
            (Managed { strides: negative.as_ptr(), ..good }, "negative strides"),
            (Managed { strides: huge.as_ptr(), ..good }, "overflows"),
            (Managed { byte_offset: 2, ..good }, "alignment"),
        ];
        for (index, (mut managed, words)) in cases.into_iter().enumerate() {
            // SAFETY: the struct and its lists are readable, and the import is refused.
            let error =
                unsafe { Tensor::<u32>::import(&stream, (&raw mut managed).cast()) }.unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
            assert_eq!(DELETED.load(Ordering::Relaxed), index + 1);
        }
        Ok(())
    }

    pub fn exports_are_ordered_with_their_consumer() -> Outcome {
        let rig = Rig::primary()?;
        let [producer, consumer] = rig.streams();
        let (mut data, mut copy) = (producer.zeros::<u32>(6)?, consumer.zeros::<u32>(6)?);
        rig.hold(&producer)?;
        producer.fill(&mut data, 7)?;
        let exported = Tensor::new(data, &[2, 3])?.export(&consumer)?.cast::<Managed>();
        // SAFETY: the struct is valid until its deleter is called, and describes 6 words.
        unsafe {
            let managed = exported.read();
            assert_eq!(
                (managed.version[0], managed.device, managed.data_type, managed.flags),
                (1, [2, 0], [1, 32, 1, 0], 0)
            );
            assert_eq!(
                [*managed.shape.cast::<[i64; 2]>(), *managed.strides.cast()],
                [[2, 3], [3, 1]]
            );
            rig.hold_for(&consumer, 100_000)?;
            consumer.with_pointers(&mut copy, |copy| {
                driver!(cuMemcpyDtoDAsync_v2(copy, managed.data, 24usize, consumer.as_raw()))
            })?;
            (managed.deleter)(exported.as_ptr());
        }
        let _successor = producer.zeros::<u32>(6)?;
        let legacy = Tensor::new(copy, &[6])?.export_legacy(&producer)?;
        // SAFETY: the struct is a fresh export, ordered on this stream.
        let back =
            unsafe { Tensor::<u32>::import_legacy(&producer, legacy.as_ptr()) }?.into_buffer()?;
        assert_eq!(consumer.download(&back)?, [7; 6]);
        // Dropped while busy, an import of our own export must not keep its context alive.
        rig.hold(&consumer)?;
        consumer.fill(&mut { back }, 0)?;
        Ok(())
    }
}
