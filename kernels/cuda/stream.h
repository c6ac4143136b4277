/* The kernels' stream, for the parts of the plug-in that are C. */
#ifndef JO_CUDA_STREAM_H
#define JO_CUDA_STREAM_H

#include <cuda_runtime.h>

#ifdef __cplusplus
extern "C" cudaStream_t jo_cuda_stream();
#else
cudaStream_t jo_cuda_stream(void);
#endif

#endif
