// The dot product of two words of four signed bytes.
#if PACKED_DOT
// As an instruction of SPIR-V, since only the newest compilers know GL_EXT_integer_dot_product.
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(
    extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450
) int signed_dot(uint a, uint b, spirv_literal int format);

int dot_bytes(const uint a, const uint b) { return signed_dot(a, b, 0); }
#else
ivec4 unpack_bytes(const uint word) { return ivec4(uvec4(word) << uvec4(24, 16, 8, 0)) >> 24; }

int dot_bytes(const uint a, const uint b) {
    const ivec4 terms = unpack_bytes(a) * unpack_bytes(b);
    return terms.x + terms.y + terms.z + terms.w;
}
#endif
