//! DLPack, against structs written out from its specification.

tests! {
    imports_honour_strides_offset_and_the_read_only_flag [Dlpack],
    views_have_the_strides_of_an_import [Dlpack],
    bad_imports_are_refused_and_deleted_once [Dlpack],
    exports_are_ordered_with_their_consumer [Dlpack],
    a_refusal_gives_the_argument_back [Dlpack],
    a_consumer_may_destroy_its_stream_before_the_deleter [Dlpack],
    exports_to_unheld_streams_do_not_pile_up [Dlpack],
    a_deleter_in_a_host_function_leaks_nothing [Dlpack],
    misaligned_complex_numbers_are_not_exported [Dlpack],
    a_stream_of_minus_one_is_refused [Dlpack],
    managed_memory_is_imported_on_any_device [Dlpack, TwoDevices],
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
        invalid(tensor.view_mut(), &["read-only"]);
        rig.hold_for(&b, 1_000_000)?;
        b.copy(tensor.as_slice(), &mut copy)?;
        drop(tensor);
        assert!(harness::wrapper().is_some() || DELETED.load(Ordering::Relaxed) == 0);
        assert_eq!((b.download(&copy)?, DELETED.load(Ordering::Relaxed)), (vec![1, 2, 3, 4, 5], 1));
        Ok(())
    }

    pub fn views_have_the_strides_of_an_import() -> Outcome {
        let stream = Context::primary(0)?.new_stream()?;
        let data = stream.upload(&[0u32, 1, 2, 3, 4, 5])?;
        for (strides, expected) in [([3i64, 1], [4, 5, 1, 2]), ([0, 2], [1, 3, 1, 3])] {
            let mut managed = Managed { flags: 0, strides: strides.as_ptr(), ..columns_of(&data) };
            // SAFETY: the struct describes `data`, and both outlive the tensor's use.
            let mut tensor = unsafe { Tensor::<u32>::import(&stream, (&raw mut managed).cast()) }?;
            assert_eq!(stream.download(&tensor.view().flip(0)?.to_array(&stream)?)?, expected);
            match strides[0] {
                0 => invalid(tensor.view_mut(), &["overlaps itself"]),
                _ => assert_eq!(tensor.view_mut()?.strides(), [3, 1]),
            }
            drop(tensor);
            stream.synchronize()?;
        }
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

    pub fn a_refusal_gives_the_argument_back() -> Outcome {
        let (stream, elsewhere) =
            (Context::primary(0)?.new_stream()?, Context::create(0)?.new_stream()?);
        let mut data = stream.upload(&[0u32, 1, 2, 3, 4, 5])?;
        for (shape, words) in [(&[2, 4][..], "needs 8"), (&[1; 17], "16"), (&[usize::MAX, 2], "")] {
            let refusal = Tensor::try_new(data, shape).unwrap_err();
            invalid::<()>(Err(refusal.error().clone()), &[words]);
            data = refusal.into_inner();
        }
        let refusal = Tensor::try_new(data, &[2, 3])?.try_export(&elsewhere).unwrap_err();
        assert_eq!(refusal.error().kind(), ErrorKind::WrongContext);
        let mut tensor = Some(refusal.into_inner());
        stream.context().record(|recorder| {
            let refusal = tensor.take().unwrap().try_export_legacy(recorder).unwrap_err();
            assert_eq!(refusal.error().kind(), ErrorKind::Capture);
            tensor = Some(refusal.into_inner());
            Ok(())
        })?;
        let data = tensor.unwrap().try_into_buffer()?;

        let mut managed = columns_of(&data);
        // SAFETY: the struct describes `data`, and both outlive the tensor's use.
        let read_only = unsafe { Tensor::<u32>::import(&stream, (&raw mut managed).cast()) }?;
        let read_only = read_only.try_into_buffer().unwrap_err().into_inner();
        let refusal = read_only.try_export_legacy(&stream).unwrap_err();
        assert!(refusal.to_string().contains("read-only"));
        assert_eq!(stream.download(refusal.into_inner().as_slice())?, [1, 2, 3, 4, 5]);
        assert_eq!(DELETED.load(Ordering::Relaxed), 1);
        Ok(())
    }

    /// Exports `value`s, made on a stream of the consumer's, which copies them slowly to `copy` and is
    /// destroyed before the deleter is called.
    fn export_to_a_passing_stream(rig: &Rig, value: u32, copy: &mut DeviceBuffer<u32>) -> Outcome {
        let (handle, len) = (driver::new_stream(&rig.context), copy.len());
        // SAFETY: the stream outlives its handle, and the struct is valid until its deleter is called.
        unsafe {
            let consumer = Stream::from_raw_borrowed(&rig.context, handle, ())?;
            let data = consumer.upload(&vec![value; len])?;
            let exported = Tensor::new(data, &[len])?.export(&consumer)?.cast::<Managed>();
            let managed = exported.read();
            rig.hold(&consumer)?;
            consumer.with_pointers(copy, |copy| {
                driver!(cuMemcpyDtoDAsync_v2(copy, managed.data, 4 * len, handle))
            })?;
            drop(consumer);
            rig.context.with_current(|| driver!(cuStreamDestroy_v2(handle)))?;
            (managed.deleter)(exported.as_ptr());
        }
        Ok(())
    }

    pub fn a_consumer_may_destroy_its_stream_before_the_deleter() -> Outcome {
        let rig = Rig::primary()?;
        let [ours] = rig.streams();
        let mut copy = ours.zeros::<u32>(1024)?;
        let before = rig.context.pool_usage()?.used;
        for release in [Context::synchronize, Context::trim] {
            export_to_a_passing_stream(&rig, 7, &mut copy)?;
            let successor = ours.zeros::<u32>(1024)?;
            assert_eq!(ours.download(&copy)?, [7; 1024]);
            drop(successor);
            release(&rig.context)?;
            assert_eq!(rig.context.pool_usage()?.used, before);
        }
        // The end of the context releases this one.
        export_to_a_passing_stream(&rig, 8, &mut copy)
    }

    pub fn exports_to_unheld_streams_do_not_pile_up() -> Outcome {
        let (rig, size) = (Rig::primary()?, 1 << 20);
        let mut copy = rig.context.new_stream()?.zeros::<u32>(size / 4)?;
        rig.context.set_pool_retention(2 * size)?;
        for value in 0..12 {
            export_to_a_passing_stream(&rig, value, &mut copy)?;
            assert!(rig.context.pool_usage()?.used <= 4 * size);
        }
        Ok(())
    }

    pub fn a_deleter_in_a_host_function_leaks_nothing() -> Outcome {
        let stream = Context::primary(0)?.new_stream()?;
        let exported = Tensor::new(stream.zeros::<u32>(6)?, &[6])?.export(&stream)?;
        let address = exported.as_ptr().expose_provenance();
        // SAFETY: the struct is valid until its deleter is called, which any thread may do.
        stream.run_on_host(move || unsafe {
            let managed = std::ptr::with_exposed_provenance_mut::<Managed>(address);
            ((*managed).deleter)(managed);
        })?;
        stream.synchronize()?;
        eventually("the release ended", || !has_thread("cuguard-release"));
        stream.context().trim()?;
        assert_eq!(stream.context().pool_usage()?.used, 0);
        Ok(())
    }

    pub fn misaligned_complex_numbers_are_not_exported() -> Outcome {
        let stream = Context::primary(0)?.new_stream()?;
        let ptx =
            ".version 8.1\n.target sm_61\n.address_size 64\n.visible .global .align 8 .b8 g[36];";
        for mut reals in [stream.zeros::<f32>(9)?, stream.context().load_ptx(ptx)?.global("g")?] {
            let mut odd = reals.split_off(1)?.cast::<Complex<f32>>()?;
            for half in [odd.split_off(2)?, odd] {
                let exported = Tensor::new(half, &[2])?.export(&stream);
                invalid(exported, &["the tensor", "8-byte alignment"]);
            }
        }

        let theirs = stream.zeros::<f32>(9)?;
        let address = theirs.as_raw() + 4;
        // SAFETY: the keeper holds four complex numbers from there, and nothing else uses them.
        let adopted = unsafe { DeviceBuffer::from_raw_borrowed(&stream, address, 4, theirs) }?;
        invalid(Tensor::<Complex<f32>>::new(adopted, &[4])?.export(&stream), &["8-byte alignment"]);
        Ok(())
    }

    pub fn a_stream_of_minus_one_is_refused() -> Outcome {
        let (context, handle) =
            (Context::primary(0)?, std::ptr::without_provenance_mut(usize::MAX));
        // SAFETY: the handle is refused.
        unsafe {
            invalid(Stream::from_raw_borrowed(&context, handle, ()), &["-1", "export the tensor"]);
            invalid(Stream::from_raw_owned(&context, handle), &["-1"]);
        }
        Ok(())
    }

    pub fn managed_memory_is_imported_on_any_device() -> Outcome {
        let (first, second) =
            (Context::primary(0)?.new_stream()?, Context::primary(1)?.new_stream()?);
        let mut address = 0u64;
        // SAFETY: the memory is ours, has 6 words, and is filled before the tensor is made.
        unsafe {
            first
                .context()
                .with_current(|| driver!(cuMemAllocManaged(&raw mut address, 24usize, 1u32)))?;
            let mut data = DeviceBuffer::from_raw_owned(&first, address, 6)?;
            first.upload_into(&[0, 1, 2, 3, 4, 5], &mut data)?;
            let mut managed = Managed { device: [13, 0], ..columns_of(&data) };
            let tensor = Tensor::<u32>::import(&second, (&raw mut managed).cast())?;
            assert_eq!(second.download(tensor.as_slice())?, [1, 2, 3, 4, 5]);

            let plain = first.zeros(6)?;
            let mut mislabelled = Managed { device: [13, 0], ..columns_of(&plain) };
            let result = Tensor::<u32>::import(&second, (&raw mut mislabelled).cast());
            refused(result, ErrorKind::WrongContext, &["device 0"]);
        }
        Ok(())
    }
}
