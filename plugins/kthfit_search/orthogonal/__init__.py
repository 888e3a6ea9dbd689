"""The search for orthogonal LMS and LTS, over the normals of planes."""
