/* What NVIDIA's cudaGL.h needs of OpenGL's header, so that the check needs no OpenGL. */
#pragma once

typedef unsigned int GLenum, GLuint;
