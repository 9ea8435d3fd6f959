#include "kernels/io/dicom/codec.h"

#include <cstring>
#include <exception>

#include <gdcmJPEG2000Codec.h>
#include <gdcmJPEGCodec.h>
#include <gdcmJPEGLSCodec.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmTrace.h>

#include "kernels/io/dicom/jpeg_faults.h"

namespace {

// GDCM prints to stderr unless it is told not to.
bool silence() {
    gdcm::Trace::DebugOff();
    gdcm::Trace::WarningOff();
    gdcm::Trace::ErrorOff();
    return true;
}

// The codec is told what the stream says and never what the file claims, since GDCM sizes its
// buffers by the one and fills them by the other. Called RGB, no colours are converted.
bool decode_with(gdcm::ImageCodec &codec, const codestream &in, void *to, size_t bytes) {
    using Colours = gdcm::PhotometricInterpretation;
    const unsigned dimensions[3] = {static_cast<unsigned>(in.width),
                                    static_cast<unsigned>(in.height), 1};
    const auto precision = static_cast<unsigned short>(in.precision);
    // GDCM has a JPEG library for each of 8, 12 and 16 bits, and chooses by the bits allocated.
    const bool is_12_bit_jpeg = in.codec == CODEC_JPEG && precision > 8 && precision <= 12;
    codec.SetNumberOfDimensions(2);
    codec.SetDimensions(dimensions);
    codec.SetPhotometricInterpretation(in.samples == 3 ? Colours::RGB : Colours::MONOCHROME2);
    codec.SetPixelFormat(gdcm::PixelFormat(in.samples, is_12_bit_jpeg ? 12 : 8 * in.word_bytes,
                                           precision, precision - 1, in.is_signed));

    gdcm::Fragment fragment;
    fragment.SetByteValue(reinterpret_cast<const char *>(in.data), static_cast<uint32_t>(in.bytes));
    gdcm::DataElement packed(gdcm::Tag(0x7FE0, 0x0010));
    packed.SetValue(*new gdcm::SequenceOfFragments); // which it then owns
    packed.GetSequenceOfFragments()->AddFragment(fragment);
    gdcm::DataElement unpacked;
    if (!codec.Decode(packed, unpacked))
        return false;
    // An odd length comes back padded.
    const gdcm::ByteValue *value = unpacked.GetByteValue();
    if (!value || value->GetLength() < bytes || value->GetLength() > bytes + 1)
        return false;
    std::memcpy(to, value->GetPointer(), bytes);
    return true;
}

} // namespace

bool codec_decode(const codestream *stream, void *to, size_t bytes) try {
    [[maybe_unused]] static const bool is_silent = silence();
    if (stream->codec == CODEC_JPEG) {
        gdcm::JPEGCodec codec;
        jpeg_faults_begin(stream);
        return decode_with(codec, *stream, to, bytes) && !jpeg_faults_found();
    }
    if (stream->codec == CODEC_JPEG_LS) {
        gdcm::JPEGLSCodec codec;
        return decode_with(codec, *stream, to, bytes);
    }
    gdcm::JPEG2000Codec codec;
    codec.SetNumberOfThreadsForDecompression(0); // the lane's threads take a frame each
    return decode_with(codec, *stream, to, bytes);
} catch (const std::exception &) {
    return false;
}
